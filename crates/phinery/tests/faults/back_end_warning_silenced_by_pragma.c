// A pragma silences a warning of the code generator, which a run on bitcode knows nothing of.
// handed over: a diagnostic of the code generator
// flags: -Werror=attribute-warning
__attribute__((warning("prefer another function"), noinline, weak)) int old(void) { return 0; }
#pragma clang diagnostic ignored "-Wattribute-warning"
int main(void) { return old(); }
