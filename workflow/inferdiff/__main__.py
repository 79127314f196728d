"""`python -m inferdiff`, for a copy of the source that is not installed."""

from inferdiff.cli.main import main

raise SystemExit(main())
