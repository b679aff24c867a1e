"""Spells the proxy and certificate variables so that every library and child process reads them alike."""

import re
from collections.abc import Mapping

# Libraries differ in which of these they read. The first that is set goes to all.
CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_CA_READERS = (*CA_VARIABLES, "AWS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
# No proxy can reach this machine, or where AWS hands it its credentials.
_DIRECT = ("localhost", "127.0.0.1", "::1", "host.docker.internal", "169.254.169.254", "169.254.170.2")
# A name without a dot is a neighbour's, such as another service of Compose.
_NEIGHBOUR = re.compile(r"https?://(?:[^\s/@|]*@)?([a-z][\w-]*)(?=[:/|\s\"']|$)", re.IGNORECASE)


def network_variables(environment: Mapping[str, str], other_configuration: str = "") -> dict[str, str]:
    """The variables to set. `other_configuration` is any further text that names servers."""
    return _certificates(environment) | _proxies(environment, other_configuration)


def is_untrusted_certificate(error: BaseException | None) -> bool:
    """Whether that is why a connection failed. Libraries wrap the error, and some keep only its text."""
    while error and "CERTIFICATE_VERIFY_FAILED" not in str(error):
        error = error.__cause__ or error.__context__
    return error is not None


def _certificates(environment: Mapping[str, str]) -> dict[str, str]:
    bundle = next(filter(None, map(environment.get, CA_VARIABLES)), None)
    return {name: environment.get(name, bundle) for name in _CA_READERS} if bundle else {}


def _proxies(environment: Mapping[str, str], other_configuration: str) -> dict[str, str]:
    def given(*names: str) -> str:
        spellings = (spelling for name in names for spelling in (name.lower(), name))
        return next(filter(None, map(environment.get, spellings)), "")

    proxies = {
        name: proxy if "://" in proxy else f"http://{proxy}"
        for name, others in {"HTTP_PROXY": (), "HTTPS_PROXY": ("HTTP_PROXY",)}.items()
        if (proxy := given(name, *others, "ALL_PROXY"))
    }
    if not proxies:
        return {}
    # Only some libraries speak SOCKS, and those read ALL_PROXY by themselves.
    proxies = {name: proxy for name, proxy in proxies.items() if proxy.startswith("http")}
    direct = re.findall(r"[^\s,;]+", f"{environment.get('no_proxy', '')},{environment.get('NO_PROXY', '')}")
    addresses = [value for name, value in environment.items() if not name.upper().endswith("_PROXY")]
    neighbours = _NEIGHBOUR.findall("\n".join([*addresses, other_configuration]))
    hosts = [host.replace("*.", ".") for host in (*direct, *_DIRECT, *map(str.lower, neighbours))]
    proxies["NO_PROXY"] = "*" if "*" in direct else ",".join(dict.fromkeys(hosts))
    return proxies | {name.lower(): value for name, value in proxies.items()}
