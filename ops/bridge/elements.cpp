/* What is known of each element: how it scatters, and how long its bonds are. */
#include "bridge/internal.hpp"

#include <gemmi/c4322.hpp>
#include <gemmi/fprime.hpp>
#include <gemmi/it92.hpp>
#include <gemmi/neutron92.hpp>

namespace {

using gemmi::El;

template <class Coefficients>
void copy_gaussians(const Coefficients &from, int count, double *a, double *b) {
    for (int k = 0; k < 5; k++) {
        a[k] = k < count ? from.a(k) : from.c();
        b[k] = k < count ? from.b(k) : 0;
    }
}

struct MetalBonds {
    El metal;
    double oxygen, nitrogen, sulphur, sigma;
};

/* In angstroms. Harding, Acta Cryst. D62, 678 (2006); Zheng et al., J. Inorg. Biochem. 102, 1765 (2008). */
constexpr MetalBonds METAL_BONDS[] = {
    {El::Na, 2.41, 2.46, 2.90, 0.12}, {El::Mg, 2.07, 2.19, 2.60, 0.05}, {El::K, 2.81, 2.87, 3.25, 0.15},
    {El::Ca, 2.39, 2.47, 2.90, 0.10}, {El::Mn, 2.17, 2.21, 2.40, 0.06}, {El::Fe, 2.07, 2.12, 2.30, 0.08},
    {El::Co, 2.08, 2.13, 2.28, 0.06}, {El::Ni, 2.07, 2.07, 2.25, 0.08}, {El::Cu, 2.07, 2.02, 2.22, 0.10},
    {El::Zn, 2.04, 2.04, 2.32, 0.06}, {El::Cd, 2.31, 2.32, 2.53, 0.08}};

} // namespace

void element_form_factor(int element, bool is_deuterium, Radiation radiation, double a[5], double b[5]) {
    if (radiation == NEUTRONS) {
        std::fill_n(a, 5, 0);
        std::fill_n(b, 5, 0);
        a[4] = gemmi::Neutron92<double>::data[is_deuterium ? int(El::D) : element];
    } else if (radiation == ELECTRONS) {
        copy_gaussians(gemmi::C4322<double>::data[element], 5, a, b);
    } else {
        copy_gaussians(gemmi::IT92<double>::data[element], 4, a, b);
    }
}

void element_dispersion(int element, double wavelength, double *f_prime, double *f_double_prime) {
    *f_double_prime = 0;
    *f_prime = gemmi::cromer_liberman(element, gemmi::hc() / wavelength, f_double_prime);
}

double element_covalent_radius(int element) {
    return gemmi::Element(element).covalent_r();
}

bool element_is_metal(int element) {
    return gemmi::Element(element).is_metal();
}

IdealBond metal_bond(int metal, int donor) {
    constexpr double UNLISTED_SIGMA = 0.15;
    const El kind = El(donor);
    for (const MetalBonds &row : METAL_BONDS)
        if (row.metal == El(metal) && (kind == El::O || kind == El::N || kind == El::S))
            return {kind == El::O ? row.oxygen : kind == El::N ? row.nitrogen : row.sulphur, row.sigma};
    return {element_covalent_radius(metal) + element_covalent_radius(donor), UNLISTED_SIGMA};
}

IdealBond link_bond(int a, int b, double length) {
    constexpr double SIGMA = 0.02, SHORTEST = -0.12, LONGEST = 0.07, WEAKLY_BOUND = 0.7, WEAK_SIGMA = 0.2;
    if (!element_is_metal(a) && !element_is_metal(b)) {
        const double radii = element_covalent_radius(a) + element_covalent_radius(b);
        const bool is_disulfide = El(a) == El::S && El(b) == El::S;
        return {is_disulfide ? 2.033 : std::clamp(length, radii + SHORTEST, radii + LONGEST), SIGMA};
    }
    const IdealBond usual = element_is_metal(a) ? metal_bond(a, b) : metal_bond(b, a);
    return length > usual.length + WEAKLY_BOUND ? IdealBond{length, WEAK_SIGMA} : usual;
}
