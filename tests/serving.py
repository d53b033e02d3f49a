"""A real `sctg serve` process, for the workbench's tests."""

import re
import subprocess
import sys

import httpx

PAST = "The bank closed the bridge in Oslo last year."
OPINION = "Critics said the plan was a poor idea for the union."
FUTURE = "The court will review the budget in Lima next month."
ARTICLE = f"Oslo bank weighs bridge\n\n{PAST} {OPINION}\n\n{FUTURE}\n"

PLUGINS = '''
import time

from attrs import frozen

from sctg.core import Generator, TokenGenerator
from sctg.plugins.layouts.plain import Plain
from sctg.core.terminal import progress


@frozen
class Dawdler(TokenGenerator):
    """Writes three tokens, and then goes on only to be stopped."""

    def rescore(self, step, candidates, logp):
        while len(step.drafts[0].tokens) >= 3:
            step.batch.watch(step.rows[0], step.lm.decode(step.drafts[0].tokens))
            time.sleep(0.02)
        return logp


@frozen
class Sourced(Plain):
    """Lets the toy model, which has no chat template, be asked for versions that keep their facts."""

    shows_sources = True


@frozen
class Downloader(Generator):
    """Reports progress as a model's download does, and then fails."""

    def generate_sentence(self, batch):
        with progress("some/model, MB", 1000) as advance:
            advance(250)
            time.sleep(1)
        raise RuntimeError("no such weights")
'''


class Server:
    def __init__(self, spec, folder):
        (folder / "plugins.py").write_text(PLUGINS)
        self.drafts = folder / "drafts"
        self.command = [sys.executable, "-m", "sctg.cli", "--plugin", folder / "plugins.py", "serve", "--spec", spec]
        self.log, self.port = folder / "log", 0

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen([*self.command, "--drafts", self.drafts, "--port", str(self.port)], stderr=log)  # fmt: skip
        while not (found := re.search(r"http://127\.0\.0\.1:(\d+)/", self.log.read_text())):
            try:
                self.process.wait(0.05)
            except subprocess.TimeoutExpired:
                continue
            raise AssertionError(self.log.read_text())
        self.url, self.port = found[0], int(found[1])
        self.http = httpx.Client(base_url=f"{self.url}api/", timeout=60, trust_env=False)
        return self

    def kill(self):
        self.http.close()
        self.process.kill()
        self.process.wait()

    def open(self, text=ARTICLE, name="article.txt"):
        """A new draft, with its roles read."""
        response = self.http.post("open", params={"name": name, "schema": "toy"}, content=text)
        assert response.is_success, response.text
        draft = OpenDraft(self, response.json()["ids"][0])
        draft.do("read")
        return draft


class OpenDraft:
    """A draft as one tab would reach it."""

    def __init__(self, server, name):
        self.http, self.path, self.url = server.http, f"drafts/{name}", f"{server.url}#{name}"

    def post(self, action, **data):
        return self.http.post(f"{self.path}/{action}", json=data)

    def do(self, action, **data):
        response = self.post(action, **data)
        assert response.is_success, response.text
        return response.json()

    @property
    def state(self):
        return self.http.get(self.path).json()

    @property
    def plan(self):
        return self.state["draft"]["plans"][0]

    def column(self, field, part="lines"):
        return [line[field] for line in self.plan[part]]

    def job(self, until=lambda job: not job["running"]):
        for _ in range(5000):
            if until(job := self.state["job"]):
                return job
        raise AssertionError(job)

    def export(self, kind):
        return self.http.get(f"{self.path}/export/{kind}", params={"plan": self.plan["id"]}).text
