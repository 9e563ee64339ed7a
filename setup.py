from glob import glob

from setuptools import find_packages, setup

NODES = (
    *("simulator", "noise_injector", "controller", "safety_monitor", "deadman"),
    *("trainer", "adapter", "recorder", "viewer"),
)
SIM = ["mujoco>=4.2", "gymnasium>=1.2", "scipy>=1.11.2"]
ROBOT = ["mcap>=1.5", "rosbags>=0.11"]
TRAIN = [*SIM, *ROBOT, "torch>=2.16", "safetensors>=0.4", "tensorboard>=2.16"]
REPORT = [*ROBOT, "zstandard", "matplotlib>=3.8", "jinja2>=3.1", "scipy>=1.11.2"]
VIEW = [*SIM, "viser>=1.1", "imageio>=2.34", "imageio-ffmpeg>=0.5", "pillow>=10.1"]
MJX = [*SIM, "mujoco-mjx>=4.2"]
COLCON = ["colcon-core", "colcon-ros", "colcon-bash", "colcon-recursive-crawl", "colcon-test-result", "setuptools<80"]

setup(
    name="feat_ros",
    version="0.2.0",
    description="Constrained policies (CPO, FEAT), from training in MuJoCo to a running ROS 2 robot",
    license="MIT",
    python_requires=">=3.12",  # that of ROS 2 Jazzy and Kilted
    packages=find_packages(include=["feat_ros*"]),
    package_data={"feat_ros": ["py.typed"], "feat_ros.reports": ["*.html"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/feat_ros"]),
        ("share/feat_ros", ["package.xml"]),
        *(
            (f"share/feat_ros/{folder}", glob(f"{folder}/*.*"))
            for folder in ("launch", "config", "config/tasks", "config/robots", "models")
        ),
    ],
    install_requires=[
        "numpy>=1.26",
        "onnx>=1.16",
        "onnxruntime>=1.18",
        "pydantic>=2.8",
        "pyyaml>=6.0.1",
        "rich>=13.3.3",
    ],
    extras_require={
        "robot": ROBOT,
        "sim": SIM,
        "train": TRAIN,
        "report": REPORT,
        "view": VIEW,
        "mjx": MJX,
        "gpu": [*TRAIN, *MJX, "jax[cuda13]"],
        "ray": ["ray>=2.40"],
        "jazzy": ["ros-jazzy-rclpy[fastrtps]", "ros-jazzy-common-interfaces"],
        "kilted": ["ros-kilted-rclpy[fastrtps]", "ros-kilted-common-interfaces"],
        "test": ["pytest", "pytest-xdist", "pytest-rerunfailures", "hypothesis", "playwright", "psutil", "uv"],
        "dev": ["ruff", "mypy", "import-linter", "types-PyYAML", "types-protobuf", "build", *COLCON],
    },
    entry_points={
        "console_scripts": [
            "feat = feat_ros.cli.main:main",
            *(f"{node} = feat_ros.nodes.executables:{node}" for node in NODES),
        ],
    },
)
