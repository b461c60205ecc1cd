[SEE ALSO]
.BR ebbd (1),
the page of each command, such as
.BR ebb\-report (1),
and the manual, which starts at
.IR /usr/share/doc/ebb/README.md .
