import sys

from pyrfa.cli.main import main

sys.exit(main())
