/* Fixed arrays take computed indexes, in each scope and dimension. */
#pragma D option quiet

int grid[2][3];
self short row[4];
this char letters[4];

BEGIN
{
	i = 1;
	grid[i][i + 1] = 12; grid[0][i] = 1;
	self->row[i * 3] = -7;
	this->letters[0] = 'o'; this->letters[i] = 'k'; this->letters[2] = 0;
	printf("%d %d %d\n", grid[1][2], grid[0][1], grid[1][0]);
	printf("%d %d %s\n", self->row[3], self->row[0], stringof(this->letters));
	printf("%d %d\n", sizeof (grid), sizeof (grid[0]));
	exit(0);
}
