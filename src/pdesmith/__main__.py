from pdesmith.cli import main

main()
