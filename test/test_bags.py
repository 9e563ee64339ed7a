"""Bags that are whole, cut short or damaged."""

import shutil

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from feat_ros.bags.reader import Recording
from feat_ros.bags.writer import BagWriter
from harness import ROOT

KIND, COUNT = "std_msgs/msg/Float64MultiArray", 600


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """Message n holds n, and then noise. The bag is flushed every 20."""
    folder, store, rng = (
        tmp_path_factory.mktemp("bags") / "bag",
        get_typestore(Stores.ROS2_JAZZY),
        np.random.default_rng(0),
    )
    bag, layout = (
        BagWriter(folder, {"/numbers": (KIND, True)}, {"policy": "p"}),
        store.types["std_msgs/msg/MultiArrayLayout"],
    )
    for number in range(COUNT):
        bag.write(
            "/numbers",
            bytes(store.serialize_cdr(store.types[KIND](layout([], 0), np.r_[number, rng.random(40)]), KIND)),
        )
        if number % 20 == 19:
            bag.flush()
    bag.close()
    return folder


def numbers(recording):
    return [int(message.value.data[0]) for message in recording.messages("/numbers")]


def stock_count(folder):
    with AnyReader([folder]) as reader, next(folder.glob("*.mcap")).open("rb") as file:
        assert make_reader(file).get_summary().chunk_indexes
        assert reader.message_count == len(list(reader.messages()))
        return reader.message_count


def test_a_closed_bag_is_indexed_and_whole(whole):
    assert stock_count(whole) == COUNT and numbers(recording := Recording(whole)) == list(range(COUNT))
    assert not recording.cut_short and not recording.damaged


@settings(max_examples=15)
@given(st.floats(0, 0.97))
def test_a_zeroed_block_loses_only_the_chunks_that_it_touches(whole, share):
    data = bytearray((whole / "bag_0.mcap").read_bytes())
    start = 8 + int(share * len(data))
    data[start : start + 4096] = bytes(4096)
    (path := whole.with_name("zeroed.mcap")).write_bytes(data)
    found = numbers(recording := Recording(path))
    assert len(found) >= COUNT - 40 and found == sorted(set(found)) and (recording.damaged or len(found) == COUNT)


def test_a_zeroed_block_in_a_recording_of_format_1_leaves_a_report_that_says_so(tmp_path, feat):
    file = shutil.copytree(ROOT / "test/stored/version1/bag", tmp_path / "bag") / "bag_0.mcap"
    data = bytearray(file.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 4096] = bytes(4096)
    file.write_bytes(data)
    assert feat("report", "bag")[0] == 0 and "is damaged" in (tmp_path / "bag/report.html").read_text()


def test_a_killed_bag_is_mended_into_one_that_stock_readers_open(whole, tmp_path, feat):
    file = shutil.copytree(whole, tmp_path / "bag") / "bag_0.mcap"
    file.write_bytes(before := file.read_bytes()[: file.stat().st_size // 2])
    kept = numbers(recording := Recording(file))
    assert recording.cut_short and kept == list(range(len(kept))) and len(kept) > 0.45 * COUNT
    assert feat("mend", "bag")[0] == 0 and stock_count(tmp_path / "bag-mended") == len(kept)
    assert file.read_bytes() == before and feat("mend", "bag")[0] == 2
    about = yaml.safe_load((tmp_path / "bag-mended/metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert "durability: 1" in about["topics_with_message_count"][0]["topic_metadata"]["offered_qos_profiles"]
    assert about["custom_data"]["policy"] == "p"
