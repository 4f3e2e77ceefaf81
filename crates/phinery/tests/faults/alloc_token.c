// Only LLVM's pipeline lowers llvm.alloc.token.id, and the code generator aborts on it.
// handed over: an allocation token
// flags: -Xclang -falloc-token-mode=random
int main(int c, char **v) { volatile unsigned long token = __builtin_infer_alloc_token(sizeof(int) * c); return 0; }
