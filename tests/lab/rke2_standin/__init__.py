"""A STAND-IN for the rke2 and k3s programs. It runs on lab hosts, packed by lab/releases.py.

It has their files, ports, config rules and log wording, and it runs the real etcd, Kubernetes and
containerd. It shares no code with them.
"""
