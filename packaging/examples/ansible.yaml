# Joins hosts to Rancher or to a hub. Give `registration_command` from a vault, and `role_flags` for each group:
#   ansible-playbook -i inventory ansible.yaml -e @secrets.yaml
- name: Join the cluster
  hosts: all
  become: true
  vars:
    drover_base_url: https://files.example.com/drover
  tasks:
    - name: Fetch the install script
      ansible.builtin.get_url:
        url: "{{ drover_base_url }}/install.sh"
        dest: /root/install-drover.sh
        mode: "0700"

    - name: Install drover and join
      ansible.builtin.command:
        cmd: sh /root/install-drover.sh --from - {{ role_flags | default('--worker') }}
        stdin: "{{ registration_command }}"
        creates: /etc/drover/config.yaml
      no_log: true

    # Every host has joined by now, which Rancher waits for. A stall fails the task, and its output names the cause.
    - name: Wait until the node is ready
      ansible.builtin.command: drover status --wait --timeout 20m
      environment:
        PATH: /usr/local/bin:/opt/drover/bin:/usr/bin:/bin
      changed_when: false
