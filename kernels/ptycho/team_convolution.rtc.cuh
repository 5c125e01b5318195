/* A cyclic convolution of one line by a team of threads, from which ChirpFft and RaderFft make transforms.
 *
 * The team splits its line into PARTS short ones, of which a member writes exchange.own(part). The threads then change
 * roles: each of `Exchange::WORKERS` filters the same part of several of `Exchange::LINES` lines, so it loads their
 * factors only once. It finds them by exchange.in_line(line, part, t). Then the team joins its parts. */
#ifndef KERNELS_TEAM_CONVOLUTION_RTC_CUH
#define KERNELS_TEAM_CONVOLUTION_RTC_CUH

#include "common/dft.rtc.cuh"

/* Unless TWIDDLED, the convolution has two axes, and frequency part + PARTS t stands for (part, t). */
template <int LENGTH, int HELD, int PARTS, int TEAM, class Exchange, bool TWIDDLED = true>
struct TeamConvolution {
    static constexpr int MOST = HELD > TEAM ? HELD : TEAM;

    /* at[j] is entry member + TEAM j of the line, or 0 beyond its end. */
    struct Image {
        float2 at[HELD];
    };

    struct Spectrum {
        float2 at[1][HELD];
    };

    const int member;
    const Exchange exchange;
    const bool has_line; /* if not, the thread is only a worker */
    const float2 *table; /* begins with the response at PARTS TEAM frequencies */

    bool holds(int j) const {
        return (j + 1) * TEAM <= LENGTH || (j * TEAM < LENGTH && member + j * TEAM < LENGTH);
    }

    template <class Visit>
    void each_point(Visit visit) const {
        if (!has_line)
            return;
#pragma unroll
        for (int j = 0; j < HELD; j++)
            if (holds(j))
                visit(j, TEAM * j);
    }

    template <class Visit>
    void each_frequency(Visit visit) const {
        each_point([&](int j, int k) { visit(0, j, k); });
    }

    static Image as_image(const Spectrum &spectrum) {
        Image image;
#pragma unroll
        for (int j = 0; j < HELD; j++)
            image.at[j] = spectrum.at[0][j];
        return image;
    }

    static Spectrum as_spectrum(const Image &image) {
        Spectrum spectrum;
#pragma unroll
        for (int j = 0; j < HELD; j++)
            spectrum.at[0][j] = image.at[j];
        return spectrum;
    }

    /* first[place] for the forward transform, and its conjugate for the inverse. */
    template <int SIGN>
    static float2 factor(const float2 *first, int place) {
        const float2 z = __ldg(first + place);
        return {z.x, -SIGN * z.y};
    }

    /* Calls visit(line, part) for each that this thread filters. */
    template <class Visit>
    void each_part(Visit visit) const {
        constexpr int WORKERS = Exchange::WORKERS,
                      AT_ONCE = Exchange::LINES > 1 && WORKERS > PARTS ? WORKERS / PARTS : 1;
        const int first_line = AT_ONCE > 1 ? exchange.worker() / PARTS : 0;
#pragma unroll
        for (int first = 0; first < PARTS; first += WORKERS) {
            const int part = first + exchange.worker() - first_line * PARTS;
            if (first + WORKERS > PARTS && (part >= PARTS || first_line >= AT_ONCE))
                break;
#pragma unroll 1
            for (int line = first_line; line < Exchange::LINES; line += AT_ONCE)
                visit(line, part);
        }
    }

    /* v[t] becomes frequency part + PARTS t. */
    void transform_part(float2 (&v)[TEAM], int line, int part) const {
#pragma unroll
        for (int t = 0; t < TEAM; t++)
            v[t] = TWIDDLED && t ? exchange.in_line(line, part, t) * twiddle(part, t) : exchange.in_line(line, part, t);
        dft<TEAM, -1>(v);
    }

    /* Each frequency z becomes filter(z, line, part, t). */
    template <class Filter>
    void filter_parts(Filter filter) const {
        exchange.sync();
        each_part([&](int line, int part) {
            float2 v[TEAM];
            transform_part(v, line, part);
#pragma unroll
            for (int t = 0; t < TEAM; t++)
                v[t] = filter(v[t], line, part, t);
            dft<TEAM, 1>(v);
#pragma unroll
            for (int t = 0; t < TEAM; t++)
                exchange.in_line(line, part, t) = TWIDDLED && t ? times_conj(v[t], twiddle(part, t)) : v[t];
        });
        exchange.sync();
    }

    static float2 twiddle(int part, int t) {
        return TWIDDLES<TEAM, PARTS, -1>.at[t][part];
    }
};

#endif
