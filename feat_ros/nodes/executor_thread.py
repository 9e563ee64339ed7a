"""rclpy's executor, on a thread of its own."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node


@contextmanager
def executor_thread(node: Node) -> Iterator[threading.Thread]:
    """Serves the node's callbacks until the block ends."""
    executor, done = SingleThreadedExecutor(context=node.context), threading.Event()
    finish = node.create_guard_condition(done.set)
    executor.add_node(node)

    def spin() -> None:
        """rclpy's `spin_until_future_complete` would keep one more callback for every message, such as /clock's."""
        while not done.is_set():
            executor.spin_once()

    thread = threading.Thread(target=spin, daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        finish.trigger()
        thread.join(1)
