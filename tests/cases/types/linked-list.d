/* A structure may point to its own type. */
#pragma D option quiet

typedef struct node { int value; struct node *next; } node_t;

BEGIN
{
	this->a = (node_t *)alloca(sizeof (node_t));
	this->a->next = (node_t *)alloca(sizeof (node_t));
	this->a->next->value = 2;
	printf("%d %d %d\n", this->a->value, this->a->next->value, this->a->next->next == NULL);
	exit(0);
}
