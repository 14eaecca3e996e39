dnl FL_CHECK_LEVEL_ZERO: finds the Level Zero headers. Only tests and examples link the loader.
dnl Sets have_ze, ze_summary, ZE_CPPFLAGS, ZE_LIBS and the conditional HAVE_ZE.
AC_DEFUN([FL_CHECK_LEVEL_ZERO], [
AC_ARG_WITH([level-zero],
	[AS_HELP_STRING([--with-level-zero=DIR], [the prefix of include/level_zero/ze_api.h])],
	[], [with_level_zero=auto])

have_ze=no
ze_summary="left out: no level_zero/ze_api.h (libze-dev, or see --with-level-zero)"
ZE_LIBS=-lze_loader
AS_CASE([$with_level_zero],
	[no], [ze_summary="left out by --without-level-zero"],
	[yes|auto|/usr], [],
	[ZE_CPPFLAGS="-isystem $with_level_zero/include"
	 ZE_LIBS="-L$with_level_zero/lib -Wl,-rpath,$with_level_zero/lib $ZE_LIBS"])

AS_IF([test "$with_level_zero" != no], [
	fl_saved=$CPPFLAGS
	CPPFLAGS="$CPPFLAGS $ZE_CPPFLAGS"
	AC_CHECK_HEADER([level_zero/ze_ddi.h], [have_ze=yes ze_summary=yes])
	CPPFLAGS=$fl_saved
])

AS_IF([test "$have_ze" = yes], [AC_DEFINE([HAVE_ZE], [1], [Intercept Level Zero])],
	[test "$with_level_zero" != no && test "$with_level_zero" != auto],
	[AC_MSG_ERROR([--with-level-zero=$with_level_zero: no include/level_zero/ze_ddi.h there])])
AC_SUBST([ZE_CPPFLAGS])
AC_SUBST([ZE_LIBS])
AM_CONDITIONAL([HAVE_ZE], [test "$have_ze" = yes])
])
