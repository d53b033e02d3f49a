from sctg.cli.main import main

main()
