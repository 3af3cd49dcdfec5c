/* Takes the place of ICU's common library, which needs the data library. */
int standinData(void);

int standinCommon(void) { return standinData(); }
