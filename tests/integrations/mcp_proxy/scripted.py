"""A server on stdio that does as each request's `_meta` says, and writes down every line that it is given."""

import json
import os
import signal
import subprocess
import sys
import time

with open(sys.argv[1], "ab", buffering=0) as received:
    for line in sys.stdin.buffer:
        received.write(line)
        message = json.loads(line)
        orders = (message.get("params") or {}).get("_meta") or {}
        for raw in orders.get("say", ()):
            os.write(1, raw.encode() + b"\n")
        result = orders.get("result", {"content": []})
        if orders.get("linger"):
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"], stdin=subprocess.DEVNULL)
            result = {"pids": [os.getpid(), child.pid]}
        if "method" in message and "id" in message and result is not None:
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
        if "exit" in orders:
            os._exit(orders["exit"])
        if orders.get("linger"):
            time.sleep(60)
