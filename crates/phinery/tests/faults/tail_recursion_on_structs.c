// Tail recursion that passes or returns structs does not become a loop, so deep input overflows the stack.
struct big { long left, a, b; };
struct pair { long a, b; };
struct packed { int a, b; };
struct triple { int a, b, c; };

__attribute__((noinline)) long swapped(struct big first, long left, struct big second) {
  if (!left) return first.a * 10 + second.a;
  return swapped(second, left - 1, first);
}

__attribute__((noinline)) long changed_in_place(struct big state) {
  if (!state.left) return state.a;
  state.left--;
  state.a += 2;
  return changed_in_place(state);
}

__attribute__((noinline)) struct big returned_in_memory(struct big state) {
  if (!state.left) return state;
  struct big next = {state.left - 1, state.b, state.a};
  return returned_in_memory(next);
}

__attribute__((noinline)) struct pair returned_in_registers(struct pair state) {
  if (!state.a) return state;
  return returned_in_registers((struct pair){state.a - 1, state.b + 3});
}

__attribute__((noinline)) struct packed returned_in_one_register(struct packed state) {
  if (!state.a) return state;
  return returned_in_one_register((struct packed){state.a - 1, state.b + 3});
}

__attribute__((noinline)) struct triple returned_in_part_of_two(struct triple state) {
  if (!state.a) return state;
  return returned_in_part_of_two((struct triple){state.a - 1, state.c, state.b});
}

__attribute__((noinline)) long summed(struct big state) {
  return state.left ? state.a + summed((struct big){state.left - 1, state.b, state.a}) : 7;
}

// This one hands on a pointer into its frame, and must stay a recursion.
__attribute__((noinline)) long sees_its_caller(struct big state, const struct big *outer) {
  if (!state.left) return outer->left;
  return sees_its_caller((struct big){state.left - 1}, &state);
}

int main(void) {
  volatile long deep = 10000001, shallow = 5;
  if (swapped((struct big){0, 1}, deep, (struct big){0, 2}) != 21) return 1;
  if (changed_in_place((struct big){deep}) != 2 * deep) return 2;
  if (returned_in_memory((struct big){deep, 1, 2}).a != 2) return 3;
  if (returned_in_registers((struct pair){deep}).b != 3 * deep) return 4;
  if (returned_in_one_register((struct packed){deep}).b != 3 * deep) return 5;
  if (returned_in_part_of_two((struct triple){deep, 1, 2}).b != 2) return 6;
  if (summed((struct big){deep, 1, 0}) != deep / 2 + 8) return 7;
  return sees_its_caller((struct big){shallow}, 0) != 1 ? 8 : 0;
}
