"""Subscriptions served from one reused wait set. This is the only use of rclpy's non-public parts.

rclpy's executor rebuilds its wait set and makes a task for every message, which costs more than the
control work itself.
"""

from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import QoSProfile


class _NotForTheExecutor(CallbackGroup):
    def can_execute(self, entity: object) -> bool:
        return False


class FastSubscriptions:
    """Make every subscription before the first `wait`. They are served in that order."""

    def __init__(self, node: Node) -> None:
        self._node, self._group = node, _NotForTheExecutor()
        self._subscriptions: list[Any] = []
        self._never = node.create_guard_condition(lambda: None, self._group)  # a wait set may not be empty
        self._waits: Any = None

    def add(self, kind: type, topic: str, callback: Callable[..., object], qos: QoSProfile, raw: bool = False) -> None:
        """With `raw`, `callback` gets the message's bytes, and then DDS's account of when it was sent and received."""
        subscription = self._node.create_subscription(kind, topic, callback, qos, callback_group=self._group, raw=raw)
        self._subscriptions.append(subscription)

    def wait(self, seconds: float) -> None:
        if self._waits is None:
            sizes = len(self._subscriptions), 1, 0, 0, 0, 0
            self._waits = rclpy_implementation.WaitSet(*sizes, self._node.context.handle)
        self._waits.clear_entities()
        for subscription in self._subscriptions:
            self._waits.add_subscription(subscription.handle)
        self._waits.add_guard_condition(self._never.handle)
        self._waits.wait(max(0, int(seconds * 1e9)))

    def deliver(self) -> None:
        """Run the callbacks for all that the last `wait` found."""
        ready = self._waits.get_ready_entities("subscription")
        for subscription in self._subscriptions:
            if subscription.handle.pointer in ready:
                for _ in range(subscription.qos_profile.depth):
                    if not (taken := subscription.handle.take_message(subscription.msg_type, subscription.raw)):
                        break
                    subscription.callback(*taken[: 1 + subscription.raw])
