[SIGNALS]
.TP
.BR SIGTERM ", " SIGINT
Stop cleanly.
.TP
.BR SIGUSR1 ", " SIGHUP
Open the log file again. If the log goes to a terminal, SIGHUP stops the server.

[EXIT STATUS]
0 after a clean stop, 2 for bad settings, 14 if the disk failed, 48 if it cannot listen, and 100 if it cannot
open its data or its log.

[FILES]
.TP
.I /etc/ebb/ebb.conf
The settings of the package's service, which keeps its data in
.IR /var/lib/ebb .

[SEE ALSO]
.BR ebb (1),
and the manual, which starts at
.IR /usr/share/doc/ebb/README.md .
