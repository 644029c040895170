"""URLs as outputs, databases and messages may show them: without passwords or tokens."""

import re
from urllib.parse import unquote

URL = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)
# A URL that was taken for a path has lost one of its slashes. Punctuation at its end belongs to the message.
URL_IN_TEXT = re.compile(r"\b(?:[a-z][a-z0-9+]{1,15}://|(?:https?|rtsps?|rtmps?):/)\S*[^\s:,')]", re.IGNORECASE)
HOST = re.compile(r"(\[[^]]*\]|[^:]*)(:\d*)?")
SECRET_NAME = re.compile(r"pass|pw|psw|secret|token|key|auth|sig|cred|session|user|usr|login|jwt|hmac|^(u|p|pin)$")
# The parameters with which cameras and radio servers choose a stream.
HARMLESS_NAMES = set(
    "bitrate cam camera ch chan channel codec feed format lang language mount profile program quality station stream "
    "subtype track type".split()
)
HIDDEN = "***"
MIN_TOKEN_CHARACTERS = 16
MIN_TOKEN_CHANGES = 4
FILE_NAME = re.compile(r"\.\w{2,4}$")
# Xtream servers' links are /live/USER/PASSWORD/CHANNEL.ts.
IPTV_ACCOUNT = re.compile(r"(?<=/live)/([^/]+)/([^/]+)(?=/\d+\.(?:ts|m3u8)$)")


def public_url(url: str) -> str:
    """The URL without its user name and password, and with every parameter hidden that could be a secret.

    A parameter with a secret's name becomes `***`, so a new token does not rename a stream. One with an unknown name
    becomes a checksum that is too short to give it away, so streams that differ in it keep different names.
    Applying this to its own result changes nothing.
    """
    start, address = re.split(r"(?<=:/)(?!/)|(?<=://)", url, maxsplit=1)
    path, *query = re.split(r"([?#])", _without_user(address), maxsplit=1)
    # Some cameras and web servers write their parameters into the path.
    path = re.sub(r"([^/&;=]+)=([^/&;]*)", lambda found: _public_parameter(found[0]), path)
    return (
        start
        + _without_tokens(path)
        + re.sub(r"[^?#&][^#&]*", lambda found: _public_parameter(found[0]), "".join(query))
    )


def hide_secrets(text: str) -> str:
    """A message with each URL in it made public."""
    return URL_IN_TEXT.sub(lambda found: public_url(found[0]), text)


def _without_tokens(path: str) -> str:
    """Signed links, cameras and RTMP servers put long random tokens in the path. A file keeps its name."""
    path = IPTV_ACCOUNT.sub(lambda found: f"/{_checksum(found[1])}/{_checksum(found[2])}", path)
    host, *steps = path.split("/")
    file = [steps.pop()] if steps and FILE_NAME.search(steps[-1]) else []
    return "/".join([host, *(_checksum(step, 8) if _is_random(step) else step for step in steps), *file])


def _is_random(text: str) -> bool:
    """Whether it changes between letters, digits and capitals much more often than words and dates do."""
    changes = re.findall(r"[a-zA-Z](?=\d)|\d(?=[a-zA-Z])|[a-z](?=[A-Z])", unquote(text))
    return len(text) >= MIN_TOKEN_CHARACTERS and len(changes) >= MIN_TOKEN_CHANGES


def _without_user(address: str) -> str:
    """People paste passwords that hold @, / or # without escaping them."""
    authority = re.split(r"[/?#]", address, maxsplit=1)[0]
    is_user_and_digits = re.match(r"[\w-]+:\d*[/?#][^@]*@[\w-]+(\.[\w-]+)+[:/]", address)  # admin:12#4@10.0.0.5/
    if "@" not in authority and HOST.fullmatch(authority) and not is_user_and_digits:
        return address
    before_query = address.partition("?")[0]
    end_of_user = before_query.rfind("@") if "@" in before_query else address.rfind("@")
    return address[end_of_user + 1 :]


def _public_parameter(parameter: str) -> str:
    name, equals, value = parameter.partition("=")
    if not value.strip("="):  # a bare token, perhaps with the padding of Base64
        return _checksum(parameter)
    plain_name = unquote(name).lower()
    if SECRET_NAME.search(plain_name):
        return name + equals + HIDDEN
    is_small_number = re.fullmatch(r"\d{1,3}", value)
    is_plain_choice = plain_name in HARMLESS_NAMES and re.fullmatch(r"[\w.-]{1,20}", value)
    return parameter if is_small_number or is_plain_choice else name + equals + _checksum(value)


def _checksum(value: str, digits: int = 4) -> str:
    import hashlib  # here, as it would slow every start

    if re.fullmatch(r"~[0-9a-f]{4}", value):
        return value
    return "~" + hashlib.sha256(value.encode(errors="replace")).hexdigest()[:digits]
