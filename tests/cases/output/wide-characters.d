/* %ws and %wc print wide characters as UTF-8. */
#pragma D option quiet

wchar_t word[4];

BEGIN { word[0] = 'n'; word[1] = 0xe9; printf("%ws %wc\n", word, word[1]); exit(0); }
