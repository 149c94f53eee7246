"""`python -m pybridge`."""

from pybridge.cli.main import main

raise SystemExit(main())
