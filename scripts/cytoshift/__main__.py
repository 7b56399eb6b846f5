from cytoshift.cli import main

main()
