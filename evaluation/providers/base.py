"""The part of a client that all providers share, since their SDKs and errors have one shape."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from importlib import import_module
from typing import Any

from django.utils import timezone

from annotation.access.keys import decrypt_key
from annotation.errors import CasebenchError
from evaluation.models.endpoints import Endpoint, Reply
from evaluation.providers.messages import Prompt, storable
from evaluation.providers.outcomes import outcome_of_error

PUBLIC_ADDRESSES: dict[str, str] = {
    Endpoint.Provider.OPENAI: "https://api.openai.com/v1",
    Endpoint.Provider.ANTHROPIC: "https://api.anthropic.com",
}
SHORTEST_REAL_KEY = 16
# No reply has more, and the database could not store the count.
MOST_TOKENS = 2**31 - 1
OUT_OF_CREDIT = re.compile("insufficient_quota|spend_limit|credit.balance|usage limits")
TAKES_NO_IMAGES = re.compile(
    "image_url is only supported|image input is not supported|not a multimodal model|"
    "(?:not|that) support (?:image|multimodal|vision)|missing data required for image input"
)


class PassingFaultError(Exception):
    """The same call may succeed later."""

    def __init__(self, message: str, *, raw: str = "", wait: float | None = None) -> None:
        super().__init__(message)
        self.raw = raw
        self.wait = wait


class LostReplyError(PassingFaultError):
    """The model may have answered, so the provider may charge for it."""


class TimedOutError(LostReplyError):
    pass


class ParameterError(CasebenchError):
    """The model does not take one of the request's parameters."""

    def __init__(self, message: str, parameter: str) -> None:
        super().__init__(message)
        self.parameter = parameter


class Client(ABC):
    """A client makes single calls, from any thread. It never saves the replies that it returns."""

    package: str
    sdk_class: str

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._key = decrypt_key(endpoint.sealed_key)
        try:
            self._sdk = import_module(self.package)
        except ImportError:
            raise CasebenchError(
                f"“{endpoint}” needs the {self.package} package, which comes with Casebench’s "
                f"“{self.package}” extra. Install it with: pip install {self.package}"
            ) from None
        # Without an explicit key and address the SDKs would take them from the environment.
        self.api = getattr(self._sdk, self.sdk_class)(
            api_key=self._key or "none",
            base_url=endpoint.url or PUBLIC_ADDRESSES[endpoint.provider],
            timeout=endpoint.timeout,
            max_retries=0,
            http_client=self._sdk.DefaultHttpxClient(follow_redirects=False),
        )

    @abstractmethod
    def request(self, prompt: Prompt) -> dict[str, Any]:
        """Return the body of the request for this prompt."""

    @abstractmethod
    def post(self, request: dict[str, Any]) -> str:
        """Send the request, and return the body of the reply."""

    @abstractmethod
    def read(self, body: Any) -> Reply:
        """Read the parsed JSON of a successful reply."""

    def close(self) -> None:
        self.api.close()

    def complete(self, prompt: Prompt) -> Reply:
        try:
            raw = storable(self.post(self.request(prompt)))
        except self._sdk.APITimeoutError:
            raise TimedOutError(f"No reply within {self.endpoint.timeout:g} s.") from None
        except self._sdk.APIConnectionError as error:
            # The SDKs do not export the errors of their HTTP library, so these go by their names.
            if type(error.__cause__).__name__ in ("ReadError", "RemoteProtocolError"):
                raise LostReplyError("The connection broke before the reply came.") from None
            raise PassingFaultError("The server cannot be reached.") from None
        except self._sdk.APIStatusError as error:
            response = error.response
            if prompt.images and TAKES_NO_IMAGES.search(response.text):
                raise CasebenchError(
                    f"“{self.endpoint}” does not take images. If an administrator turns off “takes "
                    "images” on the endpoint, its judges get the alternative texts instead."
                ) from None
            return self._read_error(response.status_code, response.text, response.headers)
        # A shorter key may be a stand-in such as "none", which a model can write too.
        if len(self._key) >= SHORTEST_REAL_KEY:
            raw = self._without_key(raw)
        try:
            body = json.loads(raw)
            # OpenRouter sends an error under status 200 if it arises once the model has begun.
            if body.get("error") and outcome_of_error(_error_in(raw)):
                return self._read_error(200, raw, {})
            reply = self.read(body)
            if max(reply.input_tokens, reply.output_tokens) > MOST_TOKENS:
                raise ValueError
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            raise LostReplyError(
                "The reply is not the JSON that this provider sends.", raw=self._without_key(raw)
            ) from None
        reply.raw = raw
        return reply

    def _read_error(self, status: int, body: str, headers: Mapping[str, str]) -> Reply:
        """Return an error that concerns only this prompt. A `CasebenchError` stops the run."""
        raw = self._without_key(storable(body))
        error = _error_in(raw)
        # JSON's escapes may have disguised the key until now.
        said = self._without_key(str(error.get("message") or raw))
        message = storable(f"HTTP {status}: {said[:300]}")
        if outcome := outcome_of_error(error):
            is_cut_off = outcome == Reply.Outcome.CUT_OFF
            return Reply(outcome=outcome, is_cut_off=is_cut_off, raw=raw, error=message)
        if status == 402 or (status in (400, 429) and OUT_OF_CREDIT.search(raw)):
            raise CasebenchError(f"The account behind “{self.endpoint}” has run out. {message}")
        if status in (408, 409, 429) or status >= 500:
            raise PassingFaultError(message, raw=raw, wait=_retry_after(headers))
        if status in (400, 403, 422) and (parameter := _refused_parameter(error)):
            raise ParameterError(
                f"“{self.endpoint}” does not take {parameter}: an administrator can test the "
                f"endpoint to correct its settings. {message}",
                parameter,
            )
        if status in (401, 403):
            raise CasebenchError(f"“{self.endpoint}” does not accept its API key. {message}")
        if status not in (400, 413, 422):
            raise CasebenchError(f"Check the address and model of “{self.endpoint}”. {message}")
        return Reply(outcome=Reply.Outcome.FAILED, raw=raw, error=message)

    def _without_key(self, text: str) -> str:
        """Hide the API key, which some servers repeat when they refuse it."""
        return text.replace(self._key, "[key]") if self._key else text


def text_in(content: Any, kind: str = "text") -> str:
    """Return the text of this kind in a message's content, which is a string or a list of parts."""
    if isinstance(content, str):
        return content if kind == "text" else ""
    return "".join(part[kind] for part in content if part["type"] == kind)


def _error_in(raw: str) -> dict[str, Any]:
    with suppress(ValueError, AttributeError, RecursionError):
        body = json.loads(raw)
        error = body.get("error", body)
        return error if isinstance(error, dict) else {"message": error}
    return {}


def _refused_parameter(error: dict[str, Any]) -> str:
    message = f"{error.get('param')} {error.get('code')} {error.get('message')}".lower()
    # Servers refuse logprobs in many words, and have no other reason to name them.
    refusals = "logprobs|unsupported|not supported|unrecognized|not permitted|removed"
    if not re.search(refusals, message):
        return ""
    found = re.search("temperature|logprobs|max_completion_tokens|max_tokens", message)
    return found.group() if found else ""


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that the server asks us to wait, which it can give in three forms."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError, TypeError):
        return (parsedate_to_datetime(headers["retry-after"]) - timezone.now()).total_seconds()
    return None
