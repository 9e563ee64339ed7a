import sys

from feat_ros.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
