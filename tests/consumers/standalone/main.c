#include <cuda.h>

#include "channels_last.h"

enum { batch = 11, channels = 3, width = 5, count = batch * channels * width };

int main(void) {
  int values[count];
  for (int k = 0; k < count; ++k) values[k] = k;
  CUcontext context;
  CUdeviceptr in, out;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
      cuMemAlloc(&in, sizeof values) || cuMemAlloc(&out, sizeof values) ||
      cuMemcpyHtoD(in, values, sizeof values) || channels_last((const void*)in, (void*)out, batch, NULL) ||
      cuMemcpyDtoH(values, out, sizeof values))
    return 1;
  for (int k = 0; k < count; ++k)
    if (values[k] != (k / (width * channels) * channels + k % channels) * width + k / channels % width)
      return 1;
  return 0;
}
