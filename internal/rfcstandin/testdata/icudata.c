/* Takes the place of ICU's data library. */
int standinData(void) { return 1; }
