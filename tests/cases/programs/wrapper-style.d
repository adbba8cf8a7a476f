/* run: -C -c " call openat -100 /no/such/file , openat -100 /dev/null 1 , write 3 hello 5 , close 3 , close 3" */
/* A script as the old shell wrappers paste it together: options as inlines, and no declarations. */
#pragma ident	"@(#)wrapper-style.d	1.0"
#pragma D option quiet
#pragma D option switchrate=10hz
#pragma D option dynvarsize=16m

 /*
  * Command line arguments
  */
 inline int OPT_cmd    = 1;
 inline int OPT_time   = 0;
 inline int OPT_errors = 1;
 inline int OPT_bypid  = 0;
 inline int OPT_zone   = 0;
 inline int FILTER     = 1;
 inline int PID        = 0;
 inline string NAME    = "call";
 inline string PATH    = ".";

#define	MINE	((OPT_cmd && pid == $target) || (PID && pid == PID))

 dtrace:::BEGIN
 {
	OPT_time ? printf("%-14s ", "TIME") : 1;
	OPT_zone ? printf("%-10s ", "ZONE") : 1;
	printf("%-8s %-8s %3s ", "CMD", "CALL", "RV");
	OPT_errors ? printf("%3s ", "ERR") : 1;
	printf("%s\n", "DETAIL");
	secs = 5; counts = 0;
	last_event[""] = 0;
 }

 syscall:::entry
 /MINE && execname == NAME/
 {
	self->start = timestamp;
	self->vstart = vtimestamp;
	self->arg0 = arg0; self->arg1 = arg1;
	self->ok = FILTER ? 0 : 1;
 }

 syscall::open:entry, syscall::open64:entry
 /self->start/
 {
	self->pathp = arg0;
 }

 syscall::open:return, syscall::open64:return
 /self->pathp && dirname(copyinstr(self->pathp)) != "/etc" && strstr(copyinstr(self->pathp), ".so") == NULL/
 {
	this->path = copyinstr(self->pathp);
	(PATH == "." || PATH == this->path) ? self->ok = 1 : 1;
	(int)arg0 >= 0 ? opened[pid, (int)arg0] = 1 : 1;
	self->detail = this->path;
	armed = 1;
 }

 syscall::write:return
 /self->start && opened[pid, (int)self->arg0]/
 {
	this->text = (char *)copyin(self->arg1, arg0 + 1);
	this->text[arg0] = '\0';
	self->detail = stringof(this->text);
	self->ok++;
 }

 syscall::close:return
 /self->start && armed/
 {
	self->detail = opened[pid, (int)self->arg0] ? "was open" : "was not";
	opened[pid, (int)self->arg0] = 0;
	self->ok = 1;
 }

 syscall:::return
 /self->start && self->ok/
 {
	this->code = errno == 0 ? "" : "Err#";
	OPT_time ? printf("%-14d ", (timestamp - self->start) / 1000) : 1;
	OPT_zone ? printf("%-10s ", zonename) : 1;
	printf("%-8s %-8s %3d ", execname, probefunc, (int)arg0);
	OPT_errors ? printf("%3d ", errno) : 1;
	printf("%s%s\n", this->code, self->detail != NULL ? self->detail : "<none>");
	OPT_bypid ? @calls[pid, execname, probefunc] = count() : 1;
	OPT_bypid == 0 ? @calls[probefunc] = count() : 1;
	counts++;
 }

 syscall:::return
 /self->start/
 {
	self->start = 0; self->vstart = 0; self->ok = 0;
	self->pathp = 0; self->detail = 0; self->arg0 = 0; self->arg1 = 0;
 }

 profile:::tick-1sec /secs-- == 0/ { secs = 5; }

 dtrace:::END
 {
	printf("\n%d events\n", counts);
	OPT_bypid ? printa("%6d %-8s %-8s %@4d\n", @calls) : printa("%-8s %4@d\n", @calls);
 }
