// Unwinds through destructors, to handlers of several types.
extern "C" int printf(const char *, ...);

struct Noisy {
  const char *name;
  ~Noisy() { printf("drop %s\n", name); }
};
struct Base {
  virtual ~Base() { printf("exception gone\n"); }
  virtual int code() const { return 1; }
};
struct Derived : Base {
  int code() const override { return 2; }
};

__attribute__((noinline)) static void fail(int how) {
  Noisy local{"inner"};
  if (how == 0) throw 42;
  if (how == 1) throw Derived();
  if (how == 2) throw 1.5;
}

__attribute__((noinline)) static void relay(int how) {
  Noisy local{"middle"};
  try {
    fail(how);
  } catch (int number) {
    printf("relaying %d\n", number);
    throw;
  }
}

int main() {
  static Noisy last{"static"};
  for (int how = 0; how < 4; how++) {
    try {
      relay(how);
      delete static_cast<Base *>(new Derived);
    } catch (const Base &error) {
      printf("code %d\n", error.code());
    } catch (int number) {
      printf("number %d\n", number);
    } catch (...) {
      printf("something else\n");
    }
  }
}
