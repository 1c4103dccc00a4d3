"""Vectors and matrices as separate scalars: under `vmap` each becomes one contiguous array."""

from typing import Any, NamedTuple

from jaxsim.math.scalars import Scalar, root


class Vec3(NamedTuple):
    x: Scalar
    y: Scalar
    z: Scalar

    @staticmethod
    def of(array: Any) -> "Vec3":
        return Vec3(array[..., 0], array[..., 1], array[..., 2])

    def __add__(self, other: "Vec3") -> "Vec3":  # type: ignore[override]
        return Vec3(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: "Vec3") -> "Vec3":
        return Vec3(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, factor: Scalar) -> "Vec3":
        return Vec3(self.x * factor, self.y * factor, self.z * factor)

    def __rmul__(self, factor: Scalar) -> "Vec3":  # or a tuple would repeat itself
        return self * factor

    def dot(self, other: "Vec3") -> Scalar:
        return self.x * other.x + self.y * other.y + self.z * other.z

    def cross(self, other: "Vec3") -> "Vec3":
        return Vec3(
            self.y * other.z - self.z * other.y,
            self.z * other.x - self.x * other.z,
            self.x * other.y - self.y * other.x,
        )

    def norm(self) -> Scalar:
        return root(self.dot(self))


class Mat3(NamedTuple):
    """A matrix by rows."""

    x: Vec3
    y: Vec3
    z: Vec3

    def __matmul__(self, vector: Vec3) -> Vec3:
        return Vec3(self.x.dot(vector), self.y.dot(vector), self.z.dot(vector))

    def transposed(self) -> "Mat3":
        return Mat3(*(Vec3(*column) for column in zip(*self, strict=True)))


class Symmetric3(NamedTuple):
    """The six distinct entries of a symmetric matrix."""

    xx: Scalar
    yy: Scalar
    zz: Scalar
    xy: Scalar
    xz: Scalar
    yz: Scalar

    @staticmethod
    def of(matrix: Any) -> "Symmetric3":
        entries = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))
        return Symmetric3(*(matrix[..., row, column] for row, column in entries))

    def __matmul__(self, vector: Vec3) -> Vec3:
        xx, yy, zz, xy, xz, yz = self
        return Mat3(Vec3(xx, xy, xz), Vec3(xy, yy, yz), Vec3(xz, yz, zz)) @ vector

    def _cofactors(self) -> "Symmetric3":
        xx, yy, zz, xy, xz, yz = self
        diagonal = (yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy)
        return Symmetric3(*diagonal, xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz)

    def determinant(self) -> Scalar:
        cofactors = self._cofactors()
        return self.xx * cofactors.xx + self.xy * cofactors.xy + self.xz * cofactors.xz

    def is_positive_definite(self) -> Scalar:
        return (self.xx > 0) & (self._cofactors().zz > 0) & (self.determinant() > 0)

    def inverse(self) -> "Symmetric3":
        # Scaled first: the determinant's gradient would overflow float32 for a large aircraft.
        scale = 1 / self.xx
        scaled = Symmetric3(*(entry * scale for entry in self))
        factor = scale / scaled.determinant()
        return Symmetric3(*(cofactor * factor for cofactor in scaled._cofactors()))
