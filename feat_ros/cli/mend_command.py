"""`feat mend`."""

import argparse

from feat_ros.core.files import absolute


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", help="a recording whose recorder was killed, or whose disk failed")
    parser.add_argument("--out", metavar="DIR", help="a new folder (default BAG-mended); BAG is left as it is")


def run(arguments: argparse.Namespace) -> None:
    from feat_ros.bags.mending import mend
    from feat_ros.bags.reader import Recording

    bag = absolute(arguments.bag)
    folder = absolute(arguments.out) if arguments.out else bag.with_name(f"{bag.name}-mended")
    print(f"Wrote {mend(Recording(bag), folder):,} messages to {folder}")
