/* `unstir net`: its subcommands and flags. */
#pragma once

int net_main(int argc, char **argv);
