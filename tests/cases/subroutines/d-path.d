/* d_path gives the whole path of a kernel struct path. */
#pragma D option quiet

BEGIN
{
	printf("%s\n", d_path(&curthread->fs->root));
	printf("%s\n", basename(d_path(&curthread->fs->pwd)));
	exit(0);
}
