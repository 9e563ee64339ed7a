"""What the readers of other trainers' formats share: their names for terms, and their numbers for motors."""

from collections.abc import Mapping, Sequence

from feat_ros.core.errors import InputError


def signal_for(term: str, known: Mapping[str, str], origin: str) -> str:
    """Our name for an observation term."""
    if term not in known:
        raise InputError(
            f"{origin}: the observation term '{term}' cannot be supplied. The known terms are {', '.join(known)}; "
            "if it is one of them under another name, describe the network in a layout file"
        )
    return known[term]


def joints_at(numbers: Sequence[int], motors: Sequence[str], key: str) -> list[str]:
    """The joints of the motors with those `numbers`, which must be all of them."""
    if sorted(numbers) != list(range(len(motors))):
        raise InputError(
            f"{key}: the task's robot has {len(motors)} joints, so this must hold each number from 0 to "
            f"{len(motors) - 1} once; it has {len(numbers)} values: {list(numbers)[:64]}"
        )
    return [motors[number] for number in numbers]


def by_joint(values: Sequence[float], joints: Sequence[str], key: str) -> dict[str, float]:
    if len(values) != len(joints):
        raise InputError(f"{key}: it has {len(values)} values, and needs one for each of the {len(joints)} joints")
    return dict(zip(joints, values, strict=True))
