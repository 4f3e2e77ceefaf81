#ifdef __cplusplus
#define QUIET noexcept
#else
#define QUIET
#endif
#define TEXT(x) #x
#define NAME(kind, line) kind##_##line
#define CALL_IF(kind, line, c) \
    do { \
        __attribute__((noreturn)) void NAME(kind, line)(void) QUIET __asm__(#kind "_" TEXT(line)); \
        if (c) NAME(kind, line)(); \
    } while (0)
#define GONE_IF(c) CALL_IF(gone, __LINE__, c)
#define STAYS_IF(c) CALL_IF(stays, __LINE__, c)

// A number whose only cost is the call that computes it, which goes with the store that takes it.
#define VALUE(kind, line) \
    ({ \
        __attribute__((const)) int NAME(kind, line)(void) QUIET __asm__(#kind "_" TEXT(line)); \
        NAME(kind, line)(); \
    })
#define GONE_VALUE VALUE(gone, __LINE__)
#define STAYS_VALUE VALUE(stays, __LINE__)

#define APART __attribute__((noinline))
void tick(void);
void keep(void *);
void show(long);
