"""Runs a `longshadow` command that never ends, on a free port, until it answers a request there."""

import http.client
import re
import subprocess
import sys

if __name__ == "__main__":
    command = [sys.executable, "-m", "longshadow", *sys.argv[1:], "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            for line in process.stdout:
                print(line, end="")
                if said := re.search(r"http://127\.0\.0\.1:(\d+)", line):
                    connection = http.client.HTTPConnection("127.0.0.1", int(said[1]), timeout=60)
                    connection.request("GET", "/v1/batches")  # neither passes this on
                    sys.exit(connection.getresponse().status >= 500)
            sys.exit("It ended without listening.")
        finally:
            process.terminate()
            process.communicate()
