from nosomap.cli import main

main()
