// Clang 22 writes an ill-typed insertelement for this, and compiles it all the same.
// handed over: clang's front end has made invalid IR
typedef _Bool b8 __attribute__((ext_vector_type(8)));
int main(int argc, char **argv) { b8 m = {0}; m[1] = argc; return !m[1]; }
