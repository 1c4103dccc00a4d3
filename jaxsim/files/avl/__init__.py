"""Reading the files of AVL, the vortex-lattice program of Drela and Youngren."""
