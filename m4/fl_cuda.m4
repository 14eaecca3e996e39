dnl FL_CHECK_CUDA: finds cuda.h of CUDA 12 or later. Nothing links against the toolkit.
dnl Sets have_cuda, cuda_summary, CUDA_CPPFLAGS, NVCC and the conditional HAVE_CUDA.
AC_DEFUN([FL_CHECK_CUDA], [
AC_ARG_WITH([cuda],
	[AS_HELP_STRING([--with-cuda=DIR], [the CUDA toolkit whose include/cuda.h to use])],
	[], [with_cuda=auto])
AC_ARG_VAR([CUDA_HOME], [where to look for the CUDA toolkit])
AC_PATH_PROG([NVCC], [nvcc], [],
	[$with_cuda/bin$PATH_SEPARATOR$CUDA_HOME/bin$PATH_SEPARATOR$PATH$PATH_SEPARATOR/usr/local/cuda/bin])

have_cuda=no
cuda_summary="left out: no cuda.h of CUDA 12 or later (see --with-cuda)"
AS_CASE([$with_cuda],
	[no], [set --; cuda_summary="left out by --without-cuda"],
	[yes|auto], [set -- "$CUDA_HOME" "${NVCC%/bin/nvcc}" /usr/local/cuda /usr],
	[set -- "$with_cuda"])

AC_MSG_CHECKING([for cuda.h])
for fl_root; do
	test -n "$fl_root" && test -f "$fl_root/include/cuda.h" || continue
	fl_saved=$CPPFLAGS
	# -isystem /usr/include would break the compiler's own #include_next.
	test "$fl_root" = /usr && fl_flags= || fl_flags="-isystem $fl_root/include"
	CPPFLAGS="$CPPFLAGS $fl_flags"
	AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <cuda.h>]],
		[[_Static_assert(CUDA_VERSION >= 12000, "too old");]])], [have_cuda=yes])
	CPPFLAGS=$fl_saved
	if test "$have_cuda" = yes; then
		CUDA_CPPFLAGS=$fl_flags
		cuda_summary="$fl_root/include/cuda.h"
		break
	fi
done
AC_MSG_RESULT([$cuda_summary])

AS_IF([test "$have_cuda" = yes], [AC_DEFINE([HAVE_CUDA], [1], [Intercept CUDA])],
	[test "$with_cuda" != no && test "$with_cuda" != auto],
	[AC_MSG_ERROR([--with-cuda=$with_cuda: no include/cuda.h of CUDA 12 or later there])])
AC_SUBST([CUDA_CPPFLAGS])
AM_CONDITIONAL([HAVE_CUDA], [test "$have_cuda" = yes])
])
