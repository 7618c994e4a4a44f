/* Runs a converted vocoder with no Python, through MXNet's C predict API.
 *
 *   predict SYMBOL.json PARAMS MEL.f32 AUDIO.f32
 *
 * MEL.f32 holds the input "mel", of shape (1, 80, frames), as raw floats. docs/deployment.md shows how to build it.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <mxnet/c_predict_api.h>

enum { MELS = 80, DEVICE_CPU = 1 };

static void require(bool ok, const char *what) {
  if (!ok) {
    perror(what);
    exit(1);
  }
}

static void check(int status) {
  if (status != 0) {
    fprintf(stderr, "%s\n", MXGetLastError());
    exit(1);
  }
}

/* The file's bytes, with a zero after them. */
static void *read_file(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  require(file && fseek(file, 0, SEEK_END) == 0, path);
  *size = (size_t)ftell(file);
  rewind(file);
  void *data = calloc(*size + 1, 1);
  require(data && fread(data, 1, *size, file) == *size, path);
  fclose(file);
  return data;
}

int main(int argc, char **argv) {
  if (argc != 5) {
    fprintf(stderr, "usage: %s SYMBOL.json PARAMS MEL.f32 AUDIO.f32\n", argv[0]);
    return 2;
  }
  size_t symbol_size, params_size, mel_size;
  char *symbol = read_file(argv[1], &symbol_size);
  void *params = read_file(argv[2], &params_size);
  float *mel = read_file(argv[3], &mel_size);
  uint32_t mel_count = (uint32_t)(mel_size / sizeof(float));

  /* A predictor is bound to one input shape. The shapes of all inputs stand in one array, cut at `starts`. */
  const char *names[] = {"mel"};
  const uint32_t starts[] = {0, 3};
  const uint32_t dims[] = {1, MELS, mel_count / MELS};
  PredictorHandle predictor;
  check(MXPredCreate(symbol, params, (int)params_size, DEVICE_CPU, 0, 1, names, starts, dims, &predictor));
  check(MXPredSetInput(predictor, "mel", mel, mel_count));
  check(MXPredForward(predictor));

  uint32_t *shape, rank, count = 1;
  check(MXPredGetOutputShape(predictor, 0, &shape, &rank));
  for (uint32_t axis = 0; axis < rank; axis++) count *= shape[axis];
  float *audio = malloc(count * sizeof(float));
  require(audio, "malloc");
  check(MXPredGetOutput(predictor, 0, audio, count));
  check(MXPredFree(predictor));

  FILE *file = fopen(argv[4], "wb");
  require(file && fwrite(audio, sizeof(float), count, file) == count && fclose(file) == 0, argv[4]);
  printf("%u frames became %u samples\n", dims[2], count);
  free(audio);
  free(mel);
  free(params);
  free(symbol);
  return 0;
}
