from r2pipe.cli import main

main()
