import sys

from cvxsvm.cli import main

sys.exit(main())
