"""What ties the nodes of one graph together, and keeps a second graph away from its robot."""

import ctypes
import hashlib
import json
import os
import socket
import uuid
from typing import Any, NamedTuple, Self

from feat_ros.core.errors import InputError, RunError

VARIABLE = "FEAT_ROS_GRAPH"
PIDFD_OPEN = 434  # Linux's number for that call. Some builds of Python, such as conda's, have no `os.pidfd_open`
ADVICE = "end that one first, or use another ROS_DOMAIN_ID"


class Membership(NamedTuple):
    """The launcher hands this to each node. A node that was started by hand has the defaults."""

    identity: str = ""  # marks the graph's own commands, heartbeats and policies
    launcher: int = 0  # a process id; its death counts as a SIGTERM
    arguments: dict[str, Any] = {}  # they win over the node's ROS parameters
    real_time: bool = True  # in lockstep control has no deadline, so no node need give way to it

    @classmethod
    def new(cls, arguments: dict[str, Any], real_time: bool) -> Self:
        return cls(uuid.uuid4().hex[:12], os.getpid(), arguments, real_time)

    @classmethod
    def of_this_process(cls) -> Self:
        return cls(**json.loads(os.environ.get(VARIABLE, "{}")))

    @property
    def environment(self) -> dict[str, str]:
        return {VARIABLE: json.dumps(self._asdict())}

    def watch_launcher(self) -> int:
        """A file descriptor that becomes readable when the launcher ends."""
        descriptor: int = ctypes.CDLL(None, use_errno=True).syscall(PIDFD_OPEN, self.launcher, 0)
        if descriptor < 0:
            raise RunError(f"cannot watch the launcher, process {self.launcher}: {os.strerror(ctypes.get_errno())}")
        return descriptor


def claim(what: str) -> None:
    """Be the only process on this host that holds `what` in its ROS domain, from now until it ends.

    The claim is an abstract socket's name, so the kernel drops it however the process dies.
    """
    domain = os.environ.get("ROS_DOMAIN_ID") or "0"
    holder = socket.socket(socket.AF_UNIX)
    try:
        holder.bind(b"\0feat_ros/" + hashlib.sha256(f"{domain} {what}".encode()).hexdigest().encode())
    except OSError:
        holder.close()
        raise InputError(f"another feat_ros graph already has {what} in ROS domain {domain}; {ADVICE}") from None
    holder.detach()


def claim_namespace(*parts: str) -> None:
    claim(f"the namespace /{'/'.join(filter(None, (part.strip('/') for part in parts)))}")
