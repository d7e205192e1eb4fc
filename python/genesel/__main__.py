import sys

from genesel.cli import main

sys.exit(main())
