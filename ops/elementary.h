/* exp and log from basic arithmetic. libm's last bits vary with the CPU and the version; these do not. */
#pragma once

/* For |x| up to 700. */
double fl_exp(double x);

/* For finite x above 0. */
double fl_log(double x);
