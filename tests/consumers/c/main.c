#include <stdio.h>
#include <string.h>
#include <tvjit/tvjit.h>

int main(void) {
  const int32_t values[] = {1, 2, 3, 4, 5, 6}, expected[] = {1, 4, 2, 5, 3, 6};
  int32_t found[6];
  tvjit_tensor *x = NULL, *y = NULL;
  if (tvjit_from_host(values, TVJIT_I32, TVJIT_DIMS(2, 3), (tvjit_device){TVJIT_CPU, 0}, &x) ||
      tvjit_transpose(x, 0, 1, &y) || tvjit_to_host(y, found, sizeof found)) {
    fprintf(stderr, "%s\n", tvjit_last_error());
    return 1;
  }
  tvjit_tensor_free(x);
  tvjit_tensor_free(y);
  return memcmp(found, expected, sizeof found) != 0;
}
