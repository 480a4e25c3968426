! Central differences and forward Euler, with the walls built in.
program rod
  use pdesmith_case
  implicit none
  integer, parameter :: n = case_n
  real(8), parameter :: h = (domain_x_high - domain_x_low) / n
  real(8) :: x(0:n), u(0:n), span, dt
  integer :: i, frame, step, steps
  x = domain_x_low + h * [(i, i = 0, n)]
  u = initial_u(x)
  open (10, file="result.txt")
  write (10, *) "t x u"
  do frame = 1, case_frames
    span = case_times(frame) - case_times(max(frame - 1, 1))
    steps = ceiling(span / (0.4d0 * h**2 / parameter_D))
    do step = 0, steps - 1
      dt = span / steps
      u(1:n - 1) = u(1:n - 1) + dt * (parameter_D * (u(:n - 2) - 2 * u(1:n - 1) + u(2:)) / h**2 &
                   - u(1:n - 1)**2 + source_u(case_times(frame) - span + step * dt, x(1:n - 1)))
    end do
    write (10, "(3es25.16)") (case_times(frame), x(i), u(i), i = 0, n)
  end do
end program
