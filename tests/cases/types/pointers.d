/* Pointer arithmetic is scaled, and pointers compare and subtract. */
#pragma D option quiet

struct pair { int a; int b; };

BEGIN
{
	this->p = (struct pair *)alloca(3 * sizeof (struct pair));
	this->q = this->p + 2;
	this->q->b = 8;
	printf("%d %d\n", this->q - this->p, (char *)this->q - (char *)this->p);
	printf("%d %d %d\n", this->p[2].b, ((int *)this->p)[5], *&this->q->b);
	this->q--;
	printf("%d %d %d\n", this->q > this->p, this->q == &this->p[1], this->q->a);
	exit(0);
}
