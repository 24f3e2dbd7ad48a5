from extender.cli import main

main(prog_name="pressure-extender")
