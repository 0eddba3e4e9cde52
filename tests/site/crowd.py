"""Workers who, like the script on their pages, send a request again until it is answered."""

import itertools
import re
import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urljoin

import urllib3

from tests.processes import wait_until
from tests.site import inside

THREADS = 8


class Crowd:
    """Opens a study, and rates it while the `with` block runs."""

    # Until `finish`, so that the study is still running when the fault comes.
    thinking_seconds = 0.08

    def __init__(self, site, origin, *, target=8, **pool_options):
        self.slug = f"study-{secrets.token_hex(4)}"
        self.entry = origin + site.call(inside.open_study, slug=self.slug, target=target)
        self.site, self.target = site, target
        self.http = urllib3.PoolManager(maxsize=THREADS, timeout=90, retries=False, **pool_options)
        self.acknowledged = {}
        self.secrets = set()
        # Each person's browser keeps its cookie. An id alone does not lead back to a batch.
        self.cookies = {}
        self.failures, self.last_failure = 0, ""

    def __enter__(self):
        # The same people each time, so that in a second block they take up where they were.
        self.numbers = itertools.count()
        self.hurry, self.stopped = threading.Event(), threading.Event()
        self.pool = ThreadPoolExecutor(THREADS)
        self.threads = [self.pool.submit(self._keep_coming) for _ in range(THREADS)]
        self.wait_for_ratings()
        return self

    def __exit__(self, *error):
        self.stopped.set()
        self.pool.shutdown()
        self.http.clear()

    def wait_for_ratings(self, more=20):
        wanted = len(self.acknowledged) + more
        self._wait(lambda: len(self.acknowledged) >= wanted)

    def wait_for_failures(self):
        wanted = self.failures + THREADS
        self._wait(lambda: self.failures >= wanted)

    def finish(self):
        """Fill the study, and see that it holds just what was acknowledged."""
        self.hurry.set()
        for thread in self.threads:
            thread.result(180)
        stored = self.site.call(inside.audit, slug=self.slug)
        assert sorted(stored["ratings"]) == sorted(self.ratings())
        assert set(stored["counted"]) == {self.target}

    def ratings(self):
        return [[*place, answer] for place, answer in self.acknowledged.copy().items()]

    def assert_absent_from(self, log):
        assert [secret for secret in self.secrets if secret in log] == []

    def _wait(self, condition):
        def is_met():
            ended = [thread.result() for thread in self.threads if thread.done()]
            assert condition() or len(ended) < THREADS, "The study filled too soon"
            return condition()

        wait_until(is_met)

    def _keep_coming(self):
        while self._take_part(f"person-{next(self.numbers)}-{self.slug}"):
            pass

    def _take_part(self, recruiter_id):
        self.secrets.add(recruiter_id)
        arrival = self._send(f"{self.entry}?worker={recruiter_id}", self.cookies.get(recruiter_id))
        if (location := arrival.headers.get("Location")) is None:
            return False
        self.cookies[recruiter_id] = arrival.headers["Set-Cookie"].partition(";")[0]
        home, token = urljoin(self.entry, location), location.split("/")[-2]
        self.secrets.add(token)
        self._send(f"{home}consent/", consent="yes")
        page = self._send(f"{home}start/", attempt="1")
        while position := re.search(r'name="position" value="(\d+)"', page.data.decode()):
            self.hurry.wait(self.thinking_seconds)
            answer = secrets.choice(["safe", "unsafe"])
            page = self._send(f"{home}rate/", position=position[1], answer=answer)
            self.acknowledged[token, int(position[1])] = answer
        return True

    def _send(self, url, cookie=None, **fields):
        method = "POST" if fields else "GET"
        headers = {"HX-Request": "true", "HX-Current-URL": url} if fields else {}
        headers |= {"Cookie": cookie} if cookie else {}
        options = {"fields": fields, "encode_multipart": False} if fields else {}
        while not self.stopped.is_set():
            try:
                response = self.http.request(method, url, headers=headers, **options)
            except urllib3.exceptions.HTTPError as error:
                self.last_failure = repr(error)
            else:
                if response.status < 500:
                    assert response.status in (200, 302), response.data.decode()
                    return response
                self.last_failure = f"{method} answered {response.status}"
            self.failures += 1
            time.sleep(0.2)
        raise InterruptedError
