"""Simulated nodes for bench_apply.py, which take every plan that a hub on loopback sends them.

    plan_takers.py PORT JOIN_TOKEN NODES BYTES

Each time that all have taken one more plan of at least BYTES, it prints a line.
"""

import asyncio
import contextlib
import hashlib
import http.client
import json
import random
import resource
import secrets
import ssl
import sys
from collections import Counter

import websockets

SERVERS = 3
# Checking the chain would only take time from the hub, which shares the machine.
TLS = ssl._create_unverified_context()


class Tally:
    def __init__(self, nodes: int, least_bytes: int):
        self.nodes, self.least_bytes = nodes, least_bytes
        self.plans_of_node: Counter[Node] = Counter()
        self.nodes_in_turn: Counter[int] = Counter()

    def note(self, node: "Node", size: int) -> None:
        if size < self.least_bytes:
            return
        self.plans_of_node[node] += 1
        turn = self.plans_of_node[node]
        self.nodes_in_turn[turn] += 1
        if self.nodes_in_turn[turn] == self.nodes:
            print(f"all have taken large plan {turn}", flush=True)


class Node:
    def __init__(self, port: int, token: str, number: int, tally: Tally):
        self.port, self.tally = port, tally
        self.seq = 0
        self.state = {"stage": "waiting-for-plan"}
        server = json.dumps(number < SERVERS)
        headers = {
            "Authorization": f"Bearer {token}",
            "X-Cattle-Id": secrets.token_hex(31),
            "X-Cattle-Internal-Address": f"10.1.{number // 250}.{number % 250 + 1}",
            "X-Cattle-Role-Etcd": server,
            "X-Cattle-Role-Control-Plane": server,
            "X-Cattle-Role-Worker": "true",
            "X-Drover-Hostname": f"n{number}",
            "X-Drover-Architecture": "amd64",
            "X-Drover-Credential": secrets.token_hex(32),
        }
        client = http.client.HTTPSConnection("127.0.0.1", port, context=TLS)
        with contextlib.closing(client):
            client.request("GET", "/v3/connect/agent", headers=headers)
            self.credential = json.load(client.getresponse())["credential"]

    async def stay_connected(self) -> None:
        ceiling = 0.25  # the agent's backoff
        while True:
            with contextlib.suppress(OSError, websockets.WebSocketException):
                async with websockets.connect(
                    f"wss://127.0.0.1:{self.port}/v1/stream",
                    ssl=TLS,
                    subprotocols=["drover.v1"],
                    extra_headers={"Authorization": f"Bearer {self.credential}"},
                    compression=None,
                    open_timeout=None,
                    ping_interval=None,
                    max_size=None,
                ) as self.socket:
                    ceiling = 0.25
                    await self.converse()
            await asyncio.sleep(random.uniform(ceiling / 2, ceiling))
            ceiling = min(2 * ceiling, 10)

    async def converse(self) -> None:
        hello = {"capabilities": ["downloads", "runtime", "prepare"], "state": self.state}
        await self.send(type="hello", epoch="load", seq=self.seq, **hello)
        async for text in self.socket:
            message = json.loads(text)
            if message["type"] == "welcome":
                self.seq = message["seq"]
            elif message["type"] == "request":
                result = {"findings": []} if message["method"] == "prepare" else {"found": True}
                await self.send(type="reply", id=message["id"], result=result)
            elif message["type"] == "plan":
                await self.take(message)

    async def take(self, offer: dict) -> None:
        checksum = hashlib.sha256(offer["plan"].encode()).hexdigest()
        result = {"type": "result", "plan": checksum, "delivery": offer["delivery"]}
        if self.state.get("plan") != checksum:
            await self.send(outcome="running", **result)
            for stage in ("applying", "starting", "ready"):
                self.seq += 1
                self.state = {"stage": stage, "plan": checksum}
                event = {"v": 1, "epoch": "load", "seq": self.seq, "time": "2026-01-05T10:00:00Z"}
                await self.send(type="stage", **event, **self.state)
        probes = dict.fromkeys(json.loads(offer["plan"])["probes"], True)
        await self.send(outcome="succeeded", probes=probes, **result)
        self.tally.note(self, len(offer["plan"]))

    async def send(self, **message) -> None:
        await self.socket.send(json.dumps(message))


async def main(port: int, token: str, count: int, least_bytes: int) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    tally = Tally(count, least_bytes)
    nodes = [Node(port, token, number, tally) for number in range(count)]
    await asyncio.gather(*(node.stay_connected() for node in nodes))


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:])))
