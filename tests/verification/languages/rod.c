/* Central differences and forward Euler. */
#include <stdio.h>
#include "case.h"

int main(void) {
  static double x[case_n + 1], u[case_n + 1], rate[case_n + 1];
  const double h = (domain_x_high - domain_x_low) / case_n;
  FILE *out = fopen("result.csv", "w");
  fprintf(out, "t,x,u\n");
  for (int i = 0; i <= case_n; i++) u[i] = initial_u(x[i] = domain_x_low + i * h);
  for (int frame = 0; frame < case_frames; frame++) {
    const double span = frame ? case_times[frame] - case_times[frame - 1] : 0;
    const int steps = ceil(span / (0.4 * h * h / parameter_D));
    for (int step = 0; step < steps; step++) {
      const double dt = span / steps, t = case_times[frame - 1] + step * dt;
      for (int i = 1; i < case_n; i++)
        rate[i] = parameter_D * (u[i - 1] - 2 * u[i] + u[i + 1]) / (h * h) - u[i] * u[i] + source_u(t, x[i]);
      for (int i = 1; i < case_n; i++) u[i] += dt * rate[i];
      u[0] = boundary_x_low_u(t + dt, x[0]);
      u[case_n] = boundary_x_high_u(t + dt, x[case_n]);
    }
    for (int i = 0; i <= case_n; i++) fprintf(out, "%.17g,%.17g,%.17g\n", case_times[frame], x[i], u[i]);
  }
  return fclose(out);
}
