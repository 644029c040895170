"""Announce the server by zeroconf (mDNS), so that Home Assistant offers to add it."""

import logging
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from ipaddress import ip_address
from typing import Any

from zeroconf import Error, ServiceInfo
from zeroconf.asyncio import AsyncZeroconf

from kwsdecode.errors import InputError, require

SERVICE_TYPE = "_wyoming._tcp.local."
MDNS_ADDRESS = ("224.0.0.251", 5353)
log = logging.getLogger(__name__)


def reachable_address(bound: Sequence[Any]) -> tuple[str, int]:
    """The IPv4 address and port at which other machines reach a server whose sockets have these names."""
    addresses = [name for name in bound if isinstance(name, tuple) and ip_address(name[0]).version == 4]
    addresses = [name for name in addresses if not ip_address(name[0]).is_loopback]
    advice = "such as --uri tcp://0.0.0.0:10400"
    require(bool(addresses), f"--zeroconf needs an IPv4 address that other machines can reach, {advice}")
    host, port = addresses[0]
    return _own_address() if ip_address(host).is_unspecified else host, port


def _own_address() -> str:
    """The address of the interface that mDNS goes out by. Connecting a UDP socket sends nothing."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect(MDNS_ADDRESS)
        return probe.getsockname()[0]


@asynccontextmanager
async def announced(name: str, bound: Sequence[Any]) -> AsyncIterator[None]:
    """Announce the server on the network that it listens on, and withdraw it at the end of the block."""
    try:
        host, port = reachable_address(bound)
        name = name or f"kwsdecode-{socket.gethostname().partition('.')[0][:40]}-{port}"
        service = ServiceInfo(SERVICE_TYPE, f"{name}.{SERVICE_TYPE}", port, parsed_addresses=[host])
        async with AsyncZeroconf(interfaces=[host]) as zeroconf:
            await zeroconf.async_register_service(service, allow_name_change=True)
            log.info("announced by zeroconf as %s", service.name)
            yield
    except (Error, OSError) as error:
        raise InputError(f"cannot announce the server by zeroconf ({str(error) or type(error).__name__})") from error
