"""`pycron web` as a process, and plain requests to it."""

import http.client
import json
import subprocess
from typing import NamedTuple
from urllib.parse import urlsplit

JOBS = r"""
settings.notify = "broken"
notifiers.broken.command = "exit 1"
pools.db = 1

[jobs.tick]
every = "200ms"
tags = ["quick"]
command = "echo tick"

[jobs.noisy]
description = "<img src=x onerror=alert(1)> is text"
on_start = true
retries = 1
retry_delay = "50ms"
env = { PASSWORD = "hunter2" }
command = '''
printf '<script>alert(1)</script>\n\033[31mred\033[0m \033]0;title\007\033[2Jplain\n10%%\r100%%\n'
echo "try $PYCRON_ATTEMPT"; exit 3
'''

[jobs.live]
command = "echo first; until [ -e go ]; do sleep 0.05; done; echo second; sleep 600"

[jobs.untouched]
command = "true"

[jobs.big]
command = "seq 1000000"

[jobs.extract]
schedule = "30 2 * * *"
timezone = "Europe/Berlin"
command = "test -e mended"

[jobs.load]
after_success = "extract"
command = "true"

[jobs.first]
on_start = true
pool = "db"
command = "sleep 0.6"

[jobs.second]
priority = 1
on_start = true
pool = "db"
command = "sleep 0.6"
"""


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


class Site:
    def __init__(self, pycron, *options, port=0, tls=None):
        self.pycron, self._tls = pycron, tls
        self.process = pycron.spawn(
            "web", "--listen", str(port), *options, stdout=subprocess.PIPE, text=True
        )
        self.first_url = self.process.stdout.readline().strip()
        assert self.first_url, pycron.read("stderr")
        self.url, self.token = self.first_url.split("?token=")
        self.port = port or urlsplit(self.url).port

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        assert self.process.wait() == 0
        self.process.stdout.close()

    def request(self, path, method="GET", body=None, signed=True, **headers):
        if self._tls:
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self._tls)
        else:
            connection = http.client.HTTPConnection("127.0.0.1", self.port)
        bearer = {"Authorization": f"Bearer {self.token}"} if signed else {}
        connection.request(method, path, body and json.dumps(body), bearer | headers)
        response = connection.getresponse()
        answer = Answer(response.status, response.headers, response.read())
        connection.close()
        return answer

    def get(self, path):
        answer = self.request(path)
        assert answer.status == 200, answer.body
        return answer.json()
